# Builds PHP cheaply, in a folder that its configure has prepared.
include Makefile

# libtool takes longer than the compiler. Drop its two options and run the rest: a .lo is an object.
LIBTOOL = sh -c 'shift 2; exec "$$@"' libtool

# Only the engine needs to be what users run.
ext/%.lo Zend/Optimizer/%.lo: PROF_FLAGS = -O0 -g0

LINK = $(CC) -pthread $(EXTRA_LDFLAGS_PROGRAM) -o $@ $^ $(EXTRA_LIBS)
CLI_OBJS = $(PHP_GLOBAL_OBJS) $(PHP_BINARY_OBJS) $(PHP_CLI_OBJS)

php: $(CLI_OBJS)
	$(LINK) -rdynamic
php-no-pie: $(CLI_OBJS)
	$(LINK) -rdynamic -no-pie
libphp.so: $(PHP_GLOBAL_OBJS) $(PHP_SAPI_OBJS)
	$(LINK) -shared
