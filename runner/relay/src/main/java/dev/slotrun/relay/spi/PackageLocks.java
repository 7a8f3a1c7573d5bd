package dev.slotrun.relay.spi;

import java.io.IOException;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** The packages that each script of one release is held to, for every user and on every machine. */
@FunctionalInterface
public interface PackageLocks {
    /** For a folder that is run as it is. */
    PackageLocks NONE = (_, _) -> "";

    /** Stands for every script that has no entry of its own. No id looks like this. */
    String OTHER_SCRIPTS = "*";

    /**
     * A script's lock, which is empty if it asks for no package.
     *
     * @param first makes one for a release that is older than locks. Whichever is made first is kept
     */
    String of(String scriptId, Supplier<String> first) throws IOException;

    /** From what {@link #condense} returned. */
    static PackageLocks published(Map<String, String> locks) {
        return (scriptId, _) -> locks.getOrDefault(scriptId, locks.getOrDefault(OTHER_SCRIPTS, ""));
    }

    /** Most scripts of a Relay have the same lock, which is long, and is then kept once. */
    static Map<String, String> condense(Map<String, String> byScript) {
        String usual = byScript.values().stream()
                .collect(Collectors.groupingBy(lock -> lock, TreeMap::new, Collectors.counting()))
                .entrySet()
                .stream()
                .max(Map.Entry.comparingByValue())
                .map(Map.Entry::getKey)
                .orElse("");
        Map<String, String> locks = new TreeMap<>(byScript);
        locks.values().removeIf(usual::equals);
        if (!usual.isEmpty()) {
            locks.put(OTHER_SCRIPTS, usual);
        }
        return locks;
    }
}
