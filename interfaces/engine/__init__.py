"""What every node shares: its signature, fingerprint, record and staging."""
