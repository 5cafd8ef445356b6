"""What users see: the public results, their JSON, and the sentences, tables, plots and page."""
