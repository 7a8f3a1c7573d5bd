package dev.slotrun.e2b.internal.templates;

import dev.slotrun.e2b.E2bSettings;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * What is stored of a build, as JSON with these names. Times are milliseconds since 1970.
 *
 * @param tags those that it gets once it is ready
 * @param result set once it is ready
 * @param failure set once it has failed
 */
public record BuildRecord(
        String id,
        String template,
        List<String> tags,
        E2bSettings.Size size,
        Status status,
        long createdAt,
        long updatedAt,
        @Nullable Layer result,
        @Nullable Failure failure) {

    public enum Status {
        WAITING,
        BUILDING,
        READY,
        ERROR;

        public boolean isFinal() {
            return this == READY || this == ERROR;
        }

        public String word() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    /** {@code step} is {@code base}, a step's number or {@code finalize}. The clients pick a stack trace by it. */
    public record Failure(String message, String step) {}

    BuildRecord with(Status next, @Nullable Layer made, @Nullable Failure cause) {
        return new BuildRecord(id, template, tags, size, next, createdAt, System.currentTimeMillis(), made, cause);
    }

    BuildRecord failed(String message, String step) {
        return with(Status.ERROR, null, new Failure(message, step));
    }
}
