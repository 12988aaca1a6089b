"""The processes of a session: guardian, fork server and workers."""
