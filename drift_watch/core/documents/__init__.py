"""Documents as blocks of text, and their Markdown and terminal renderers."""
