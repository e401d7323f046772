"""The analysis of diffusion scans."""
