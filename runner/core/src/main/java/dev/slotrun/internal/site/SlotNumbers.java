package dev.slotrun.internal.site;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.base.Durable;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Lease;
import dev.slotrun.base.Leases;
import dev.slotrun.base.Mutex;
import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.TrustedPaths;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/**
 * Remembers, in the state folder, which number of the uid range each name was given. Several processes may share it. A
 * deleted user's number has a name that no user has, until it is freed.
 */
@TrustedPaths(OWN)
public final class SlotNumbers {
    private static final int VERSION = 1;
    private static final String USER = "user:";
    private static final String RETIRED = "retired:";

    private final Path file;
    private final Leases inUse;
    private volatile Known known = new Known(Optional.empty(), Map.of());

    private record Known(Optional<FileStatus> seen, Map<String, Integer> numbers) {}

    public SlotNumbers(Path stateDir) {
        this.file = stateDir.resolve("slots.json");
        this.inUse = Leases.ofState(stateDir);
    }

    static String nameOf(String user) {
        return USER + user;
    }

    /** Until it is closed, the user's number stays theirs. */
    Closeable hold(String user) throws IOException {
        try {
            return inUse.share(nameOf(user));
        } catch (NoSuchFileException first) {
            OwnFolders.makePrivate(file.resolveSibling(".").normalize());
            return inUse.share(nameOf(user));
        }
    }

    /** The name's number. A new name takes one up to {@code last} that is higher than all, or else a freed one. */
    OptionalInt numberOf(String name, int last, IntPredicate free) throws IOException {
        Known before = known;
        Integer number =
                before.seen().equals(FileStatus.find(file)) ? before.numbers().get(name) : null;
        if (number == null) {
            number = change(
                    numbers -> numbers.containsKey(name) ? numbers.get(name) : assign(numbers, name, last, free));
        }
        return number <= last ? OptionalInt.of(number) : OptionalInt.empty();
    }

    private static int assign(Map<String, Integer> numbers, String name, int last, IntPredicate free) {
        Set<Integer> taken = new HashSet<>(numbers.values());
        int highest = taken.stream().mapToInt(Integer::intValue).max().orElse(0);
        OptionalInt found = IntStream.concat(
                        IntStream.rangeClosed(highest + 1, last), IntStream.rangeClosed(1, Math.min(highest, last)))
                .filter(number -> !taken.contains(number) && free.test(number))
                .findFirst();
        found.ifPresent(number -> numbers.put(name, number));
        return found.orElse(Integer.MAX_VALUE);
    }

    /** Takes a user's number from them. False while a command of theirs is running. */
    public boolean retire(String user) throws IOException {
        if (!Files.exists(file)) {
            return true;
        }
        try (Closeable alone = inUse.tryTake(nameOf(user)).orElse(null)) {
            return alone != null
                    && change(numbers -> {
                        Integer number = numbers.remove(nameOf(user));
                        if (number != null) {
                            numbers.put(RETIRED + user + ":" + number, number);
                        }
                        return true;
                    });
        }
    }

    public boolean has(String user) throws IOException {
        return read().containsKey(nameOf(user));
    }

    /** Each number that is neither a user's nor free, with who had it last. */
    public Map<Integer, String> retired() throws IOException {
        Map<Integer, String> retired = new TreeMap<>();
        read().forEach((name, number) -> {
            if (name.startsWith(RETIRED)) {
                retired.put(number, name.substring(RETIRED.length(), name.lastIndexOf(':')));
            }
        });
        return retired;
    }

    public void free(int number, String lastUser) throws IOException {
        var _ = change(numbers -> numbers.remove(RETIRED + lastUser + ":" + number, number));
    }

    private <T> T change(Function<Map<String, Integer>, T> change) throws IOException {
        OwnFolders.makePrivate(file.resolveSibling(".").normalize());
        try (Lease _ = Mutex.lock(file.resolveSibling("slots.lock"))) {
            Map<String, Integer> before = read();
            Map<String, Integer> numbers = new LinkedHashMap<>(before);
            T result = change.apply(numbers);
            if (!numbers.equals(before)) {
                Durable.replace(file, JsonText.write(JsonText.object("version", VERSION, "numbers", numbers)));
            }
            known = new Known(FileStatus.find(file), numbers);
            return result;
        }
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
