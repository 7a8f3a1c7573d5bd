package dev.slotrun.internal.site;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.Durable;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Lease;
import dev.slotrun.base.Mutex;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.OptionalInt;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntPredicate;

/** Remembers, in the state folder, which number of the uid range each name was given. Several processes may share it. */
@TrustedPaths(OWN)
final class SlotNumbers {
    private static final int VERSION = 1;

    private final Path file;
    private final Map<String, Integer> known = new ConcurrentHashMap<>();

    SlotNumbers(Path stateDir) {
        this.file = stateDir.resolve("slots.json");
    }

    /** The name's number. A new name takes the next free one up to {@code last}, if there is one. */
    OptionalInt numberOf(String name, int last, IntPredicate free) throws IOException {
        Integer number = known.get(name);
        if (number == null) {
            OwnFolders.makePrivate(file.resolveSibling(".").normalize());
            try (Lease _ = Mutex.lock(file.resolveSibling("slots.lock"))) {
                number = assign(name, last, free);
            }
        }
        return number <= last ? OptionalInt.of(number) : OptionalInt.empty();
    }

    private int assign(String name, int last, IntPredicate free) throws IOException {
        Map<String, Integer> numbers = read();
        int number = numbers.getOrDefault(name, 0);
        if (number == 0) {
            number = numbers.values().stream().mapToInt(Integer::intValue).max().orElse(0);
            do {
                number++;
            } while (number <= last && !free.test(number));
            if (number <= last) {
                numbers.put(name, number);
                Durable.replace(file, JsonText.write(JsonText.object("version", VERSION, "numbers", numbers)));
            }
        }
        known.putAll(numbers);
        return number;
    }

    private Map<String, Integer> read() throws IOException {
        Map<String, Integer> numbers = new LinkedHashMap<>();
        if (!Files.exists(file)) {
            return numbers;
        }
        Map<String, Object> stored = JsonText.readObject(Files.readAllBytes(file));
        if (!Integer.valueOf(VERSION).equals(stored.get("version"))
                || !(stored.get("numbers") instanceof Map<?, ?> entries)
                || !entries.values().stream().allMatch(Integer.class::isInstance)) {
            throw new IOException(file + " is damaged, or from a later release; restore it, or upgrade Slotrun");
        }
        entries.forEach((name, number) -> numbers.put((String) name, (Integer) number));
        return numbers;
    }
}
