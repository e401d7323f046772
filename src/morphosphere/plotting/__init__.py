"""Pictures of surfaces, slices and ODFs, and plots of what a model found."""
