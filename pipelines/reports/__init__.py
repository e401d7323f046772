"""The parts of the HTML reports: tables of scans, surface views and the workflow graph."""
