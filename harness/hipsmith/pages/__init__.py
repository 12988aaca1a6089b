"""Reports as single HTML files: no script, and nothing fetched.

Plots are inline SVG placed in percentages, so they fit any width. Each module does a page's
arithmetic, and the template of its name the markup.
"""
