package dev.slotrun.relay.internal.load;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.spi.Relay;
import java.io.IOException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;

/** One pass over a Relay's folder: how its files are reached, the rules that apply, and what has been found. */
final class Reading {
    final Path folder;
    final Findings problems = new Findings();
    final Findings warnings = new Findings();
    final Relay.Rules rules;
    private final boolean followsLinks;

    /** Only the folder's own user may follow its links. The service would show a builder whatever they lead to. */
    Reading(Path folder, Relay.Rules rules, boolean followsLinks) {
        this.folder = folder;
        this.rules = rules;
        this.followsLinks = followsLinks;
    }

    boolean isStrict() {
        return rules != Relay.Rules.FIRST;
    }

    /** A release that is older than loops, state and schedules goes on ignoring those fields. */
    boolean isCurrent() {
        return rules == Relay.Rules.CURRENT;
    }

    byte[] read(String name, int limit) throws IOException {
        return Descriptor.read(path(name), limit);
    }

    /** False only if there is no such name; what else is wrong with it shows when it is read. */
    boolean has(String name) {
        try {
            Descriptor.read(path(name)).close();
            return true;
        } catch (IOException error) {
            return !(error instanceof NoSuchFileException);
        }
    }

    boolean hasFile(String name) {
        try {
            Descriptor.read(path(name)).close();
            return true;
        } catch (IOException error) {
            return false;
        }
    }

    @TrustedPaths({CALLERS, OWN})
    private Path path(String name) throws IOException {
        return followsLinks ? folder.resolve(name).toRealPath() : folder.resolve(name);
    }
}
