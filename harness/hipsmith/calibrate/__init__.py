"""Real times to a refitted timing model."""
