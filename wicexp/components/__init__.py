"""Find, build and fingerprint the components that settings name: encoders, tasks, optimisers and the like."""
