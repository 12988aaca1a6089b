"""ROCm's libraries and tools as a submission calls them: the HIP runtime, hipRTC and hipcc."""
