package dev.slotrun.e2b.internal.templates;

import dev.slotrun.base.Sha256;
import dev.slotrun.e2b.internal.fleet.Setup;
import dev.slotrun.e2b.internal.wire.Wire;
import java.util.List;

/** How far a build has come: its files, and all else that it has set. */
public record Layer(String image, Setup setup) {
    /** The cache's key for what {@code work} makes of this. A step that ran again has a new image, so later ones miss. */
    String keyAfter(Object... work) {
        return Sha256.hex(Wire.bytes(List.of(this, List.of(work))));
    }
}
