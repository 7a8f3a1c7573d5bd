package dev.slotrun.staging;

import dev.slotrun.base.Descriptor;
import java.util.ArrayList;
import java.util.List;

/**
 * Holds open what a command has replaced, or its end removes. The names are gone at once, but the disk frees the blocks
 * only when this is closed. That can mean waiting for the device, so it is left until the caller has the answer.
 */
public final class Remains implements AutoCloseable {
    private final List<Descriptor> held = new ArrayList<>();

    public void hold(Descriptor removed) {
        held.add(removed);
    }

    @Override
    public void close() {
        held.forEach(Descriptor::close);
        held.clear();
    }
}
