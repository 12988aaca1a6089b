"""What a submission may see: the patches, the server's folder and redirected paths."""
