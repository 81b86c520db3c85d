"""The built-in prompts and personas, and the code that fills templates in."""
