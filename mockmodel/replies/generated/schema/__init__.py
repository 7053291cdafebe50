"""From a JSON Schema to a plan: a valid instance, with blanks where the model may write something else."""
