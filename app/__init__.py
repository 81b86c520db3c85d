"""What users see: the command line, its terminal output, and the viewer."""
