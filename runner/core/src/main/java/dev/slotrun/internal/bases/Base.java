package dev.slotrun.internal.bases;

import dev.slotrun.internal.launcher.Connection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** An image that the launcher keeps for as long as this connection is open. {@link Shelf}'s lock guards its fields. */
final class Base {
    final Recipe recipe;
    final String id;
    final long bytes;
    final int modules;
    /** Each module that acts at import, with what it does. Steps import those themselves. */
    final List<String> leftOut;
    /** Each import that failed, as {@code name: error}. */
    final List<String> failed;

    final Connection connection;
    final long born = System.nanoTime();

    String user;
    long lastUsed = born;
    long uses;
    /** Why it cannot be resumed. It keeps its place, so that it is not made again and again. */
    volatile @Nullable String fault;

    Base(
            Recipe recipe,
            String id,
            long bytes,
            int modules,
            List<String> leftOut,
            List<String> failed,
            Connection connection) {
        this.recipe = recipe;
        this.id = id;
        this.bytes = bytes;
        this.modules = modules;
        this.leftOut = leftOut;
        this.failed = failed;
        this.connection = connection;
        user = recipe.user();
    }

    /** The imports that it has saved, for each byte that it takes and each moment since it last did. */
    double worth(long now) {
        return (modules + 30.0) * (Math.min(uses, 100) + 1) / bytes / (now - lastUsed + 1e9);
    }
}
