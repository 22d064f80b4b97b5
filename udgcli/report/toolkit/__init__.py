"""Tables, pictures and sections, and how they are written as HTML, Markdown and LaTeX."""
