"""Tables from CSV, TSV, Parquet and Excel files."""
