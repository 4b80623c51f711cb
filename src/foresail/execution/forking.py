"""Imported first by the server from which workers are forked, and by nothing else: it has no other start-up hook."""

import gc
import os
import signal

gc.disable()  # it only imports
# Frozen, because a collection in a worker would copy every page that it visits.
os.register_at_fork(before=gc.freeze, after_in_child=gc.enable)
signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process answers Ctrl-C, and ends the workers
