package dev.slotrun.artifacts.internal.model;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.Sha256;
import dev.slotrun.staging.PlainPaths;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The ids that users choose, and those derived from them with {@code __} for an artifact's parts. */
public final class Ids {
    private static final String LOCAL = "@local/";
    private static final Pattern PLAIN = Pattern.compile("[a-zA-Z0-9][a-zA-Z0-9._-]*");
    /** The lookahead keeps a last {@code _} with the chosen id. */
    private static final Pattern SEPARATOR = Pattern.compile("__(?!_)");

    private static final int MAX_CHOSEN_KEY = 200;
    private static final int MAX_NAME_IN_ID = 64;

    private Ids() {}

    public static boolean isLocal(String id) {
        return id.startsWith(LOCAL);
    }

    public static void requireWellFormed(String id) {
        if (isLocal(id)
                ? PlainPaths.problem(id).isPresent()
                : !PLAIN.matcher(id).matches()) {
            throw Refusals.invalid(PlainPaths.quote(id)
                    + " is not an artifact id; start with a letter or a digit and go on with those or . _ -,"
                    + " or use @local/ and plain names joined by /");
        }
    }

    public static String requireChosen(String id) {
        requireWellFormed(id);
        if (isDerived(id)) {
            throw Refusals.invalid("the id %s holds '__', which is kept for the parts of an artifact; choose another"
                    .formatted(PlainPaths.quote(id)));
        }
        if (key(id).length() > MAX_CHOSEN_KEY) {
            throw Refusals.invalid("the id %s is longer than %d characters once URL-encoded; shorten it"
                    .formatted(PlainPaths.quote(id), MAX_CHOSEN_KEY));
        }
        return id;
    }

    public static boolean isDerived(String id) {
        return id.contains("__");
    }

    /** The chosen id that this one was derived from, or itself. */
    public static String owner(String id) {
        Matcher separator = SEPARATOR.matcher(id);
        return separator.find() ? id.substring(0, separator.start()) : id;
    }

    static String ofLoneFile(String id) {
        return id + "__file";
    }

    static String ofCollectionFile(String id, String path) {
        return id + "__" + shortHash(path);
    }

    static String ofMetadata(String universe, String key) {
        return ofEnvironment(universe + "__" + Layout.Universe.METADATA, key);
    }

    static String ofEnvironment(String universe, String name) {
        boolean fits = name.length() <= MAX_NAME_IN_ID
                && PLAIN.matcher(name).matches()
                && !isDerived(name)
                && !name.equals("sha256");
        return universe + "__" + (fits ? name : "sha256__" + shortHash(name));
    }

    /** The id as one name in a storage key. */
    public static String key(String id) {
        return URLEncoder.encode(id, UTF_8);
    }

    public static String fromKey(String key) {
        return URLDecoder.decode(key, UTF_8);
    }

    private static String shortHash(String text) {
        return Sha256.hex(text).substring(0, 16);
    }
}
