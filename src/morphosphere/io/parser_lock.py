"""Two threads may not be in Python's parser at once, which NumPy also uses for an array's header.

Some versions of Python 3.11 then raise SystemError, since all threads share its count of depth.
"""

import threading

PARSING = threading.RLock()
