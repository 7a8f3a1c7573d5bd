package dev.slotrun.internal.bases;

import dev.slotrun.spi.Warmth;
import java.nio.file.Path;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import org.jspecify.annotations.Nullable;

/** Habits by script, in bounded memory. The user who holds the most forgets their oldest first. Not thread-safe. */
final class Habits {
    private static final long MAX_BYTES = 16 << 20;
    private static final int OVERHEAD = 2048;

    private final Map<String, OfUser> users = new HashMap<>();
    private long bytes;

    /** Two scripts of one user that collide only share a base. */
    record Script(@Nullable Path packages, Object limits, int variables, long digest) {
        static Script of(Warmth warmth, @Nullable Imports imports, Object limits) {
            List<String> texts = imports == null ? warmth.scripts() : List.of(imports.toString());
            long length = texts.stream().mapToLong(String::length).sum();
            return new Script(
                    warmth.packages(),
                    limits,
                    warmth.usualVariables().hashCode(),
                    length << 32 | Integer.toUnsignedLong(texts.hashCode()));
        }
    }

    private record Entry(Habit habit, long bytes) {}

    private static final class OfUser {
        final SequencedMap<Script, Entry> entries = new LinkedHashMap<>(16, 0.75f, true);
        long bytes;
    }

    @Nullable
    Habit find(String user, Script script) {
        OfUser own = users.get(user);
        Entry entry = own == null ? null : own.entries.get(script);
        return entry == null ? null : entry.habit();
    }

    /** Also after its recipe has changed. */
    void put(String user, Script script, Habit habit) {
        OfUser own = users.computeIfAbsent(user, _ -> new OfUser());
        Entry entry = new Entry(habit, OVERHEAD + 2L * habit.recipe.textLength());
        Entry older = own.entries.put(script, entry);
        charge(own, entry.bytes() - (older == null ? 0 : older.bytes()));
        while (bytes > MAX_BYTES) {
            OfUser heaviest = Collections.max(users.values(), (one, other) -> Long.compare(one.bytes, other.bytes));
            charge(heaviest, -heaviest.entries.pollFirstEntry().getValue().bytes());
            users.values().removeIf(each -> each.entries.isEmpty());
        }
    }

    private void charge(OfUser user, long more) {
        user.bytes += more;
        bytes += more;
    }
}
