"""What `hipsmith mcp` serves: commands as tools, their answers in pages, and the manual."""
