phpperf_module(tui USES profile base PACKAGES ncursesw)
