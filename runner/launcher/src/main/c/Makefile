# Builds the starter, and on x86_64 the shim, into OUT. Neither links a library, so they run on any Linux host.
OUT ?= ../../../target/classes/dev/slotrun/launcher/native/$(shell uname -m)
FLAGS = -std=gnu11 -O2 -s -Wall -Wextra $(STRICTNESS) -nostdlib -ffreestanding -fno-stack-protector -fvisibility=hidden \
	-fno-asynchronous-unwind-tables -U_FORTIFY_SOURCE -Wl,-z,noexecstack,--build-id=none
STARTER = starter.c keeper.c worker.c mapper.c
SHIM = freeze.c witness.c print.c

all: $(OUT)/starter $(if $(findstring x86_64,$(shell $(CC) -dumpmachine)),$(OUT)/shim.so)

$(OUT)/starter: $(STARTER) starter.h bare.h Makefile
	mkdir -p $(OUT)
	$(CC) $(FLAGS) -fPIE -static -no-pie -Wl,-Ttext-segment=0x2000000000,-z,noseparate-code,-z,norelro,--no-relax -o $@ $(STARTER)

$(OUT)/shim.so: $(SHIM) shim.h bare.h Makefile
	mkdir -p $(OUT)
	$(CC) $(FLAGS) -fPIC -shared -fcf-protection=none -o $@ $(SHIM)
