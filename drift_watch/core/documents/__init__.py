"""Documents as blocks of text, their charts, and their Markdown, terminal and HTML renderers."""
