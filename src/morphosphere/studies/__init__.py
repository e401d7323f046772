"""Work that combines methods and files: group models, templates and training cohorts."""
