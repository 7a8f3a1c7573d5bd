package dev.slotrun.temporal.internal.run;

import dev.slotrun.temporal.internal.store.Documents;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A pass that has not ended, as the name of an empty entry in the store. One listing counts them for every user.
 *
 * @param owner stands for the user
 */
public record Unfinished(String owner, String runId, int pass) {
    static final String FOLDER = "unfinished";

    private static final Pattern NAME = Pattern.compile("([0-9a-f]+)\\.([\\w-]+)\\.([0-9]{1,9})");

    public static Unfinished of(String user, String runId, int pass) {
        return new Unfinished(Documents.nameOf(user), runId, pass);
    }

    static Optional<Unfinished> parse(String name) {
        Matcher parts = NAME.matcher(name);
        return parts.matches()
                ? Optional.of(new Unfinished(parts.group(1), parts.group(2), Integer.parseInt(parts.group(3))))
                : Optional.empty();
    }

    String key() {
        return FOLDER + "/" + owner + "." + runId + "." + pass;
    }
}
