"""Detection over many photos: sources, the pipeline, the results database and its exports."""
