#!/bin/sh
# The image's `morphosphere`. Apptainer passes on the host's variables and home folder, and
# neither may change a result. With no home folder to use, caches go to the work folder.
unset MATPLOTLIBRC MPLBACKEND MPLCONFIGDIR
export XDG_CACHE_HOME=/dev/null XDG_CONFIG_HOME=/dev/null NIPYPE_CONFIG_DIR=/dev/null
export MPL_IGNORE_SYSTEM_FONTS=1 LC_ALL=C.UTF-8
# -I leaves out PYTHONPATH, PYTHONHOME, ~/.local and the current folder.
exec /opt/morphosphere/bin/python -I -m morphosphere "$@"
