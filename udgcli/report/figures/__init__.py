"""The house style of every figure, and the plots that several pages share."""
