"""The `gpu` back end: real builds, guard bands, measured times and the vendor's tools."""
