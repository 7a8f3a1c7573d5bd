package dev.slotrun.artifacts.internal.catalog;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.base.Budget;
import dev.slotrun.base.Tab;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Lets jobs that use one large version at the same time share one copy, which is on the budget until the last ends. */
final class ArtifactsInUse {
    private final Map<Key, Shared> shared = new HashMap<>();

    private record Key(String user, ArtifactRef ref) {}

    private static final class Shared {
        final Tab tab;
        int jobs;

        @Nullable
        Resolved artifact;

        Shared(String user) {
            tab = new Tab(Budget.HEAP, () -> user);
        }
    }

    /** It is in use until this thread's {@link Tab} closes. */
    Resolved get(String user, ArtifactRef pinned, ScopedValue.CallableOp<Resolved, IOException> reader)
            throws IOException {
        Key key = new Key(user, pinned);
        Shared one = join(key);
        try {
            synchronized (one) {
                if (one.artifact == null) {
                    one.artifact = one.tab.cover(reader);
                }
                return one.artifact;
            }
        } finally {
            Tab.atEnd(() -> leave(key, one));
        }
    }

    private synchronized Shared join(Key key) {
        Shared one = shared.computeIfAbsent(key, _ -> new Shared(key.user()));
        one.jobs++;
        return one;
    }

    private synchronized void leave(Key key, Shared one) {
        if (--one.jobs == 0) {
            shared.remove(key);
            one.tab.close();
        }
    }
}
