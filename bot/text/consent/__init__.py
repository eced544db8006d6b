"""Whether a reply is agreement and nothing else."""
