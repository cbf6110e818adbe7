# shellcheck shell=bash

# find_python MODULE...: prints the first interpreter that has them all. The one on PATH is often
# a version manager's, which does not see the distribution's packages.
find_python() {
    local candidate
    local probe='import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))'
    for candidate in ${PYTHON:-/usr/bin/python3 python3}; do
        if "$candidate" -c "$probe" "$@" 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "No Python has the modules $*: run deploy/install-packages test, or set PYTHON." >&2
    return 1
}
