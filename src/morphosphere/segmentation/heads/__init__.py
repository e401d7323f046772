"""The built-in model: from a T1-weighted head to its subcortical structures."""
