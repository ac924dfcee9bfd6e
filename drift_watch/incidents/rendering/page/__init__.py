"""An incident as one self-contained HTML page."""
