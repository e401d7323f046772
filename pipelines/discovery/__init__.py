"""Find each scan's files in FreeSurfer folders and GIFTI derivatives."""
