package dev.slotrun.relay.internal.text;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import dev.slotrun.Json;
import dev.slotrun.base.Sha256;
import java.io.IOException;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.math.BigDecimal;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.regex.Pattern;

/** Turns part of a JSON value into the text of a prompt or a branch. Numbers never pass through a double. */
public final class ValueText {
    /** In characters, for one text and for all of a conversation. No model takes more. */
    public static final int LONGEST = 16 << 20;

    /** In characters. Six bytes of JSON can be a number of a thousand digits. */
    public static final int LONGEST_DIGESTED = 64 << 20;

    private static final int MOST_KEYS_LISTED = 40;

    /** Past this, the plain form of a few bytes would fill the memory, so the number stays as written. */
    private static final Pattern MODEST_EXPONENT = Pattern.compile("[^eE]{1,1000}[eE][+-]?0*\\d{1,3}");

    private final JsonView view;
    private final Appendable out;
    private long room;

    private ValueText(JsonView view, Appendable out, long room) {
        this.view = view;
        this.out = out;
        this.room = room;
    }

    /** The text at a path, or why there is none. */
    public sealed interface Lookup {
        record Found(String text) implements Lookup {}

        record Missing(String reason) implements Lookup {}
    }

    /** Follows the reference's path from {@code root}. */
    public static Lookup at(Json root, Reference reference) {
        JsonView view = new JsonView(root);
        return follow(view, reference, Lookup.Missing::new, at -> {
            StringBuilder text = new StringBuilder();
            return new ValueText(view, text, LONGEST).write(at)
                    ? new Lookup.Found(text.toString())
                    : new Lookup.Missing(
                            "its text is over the limit of %d characters; refer to a part of it".formatted(LONGEST));
        });
    }

    /** Hands on the offset of the part at the reference's path, or else why there is none. */
    public static <T> T follow(
            JsonView view, Reference reference, Function<String, T> missing, IntFunction<T> present) {
        int at = 0;
        for (int depth = 0; depth < reference.path().size(); depth++) {
            String wanted = reference.path().get(depth);
            char kind = view.kind(at);
            if (kind != '[' && kind != '{') {
                String what = kind == '"' ? "a string" : Character.isLetter(kind) ? view.literal(at) : "a number";
                return missing.apply("%s is %s, which has no key '%s'".formatted(reference.name(depth), what, wanted));
            }
            List<String> keys = new ArrayList<>();
            int found = JsonView.NONE;
            int count = 0;
            // To the end: of two equal keys the last counts, as it does for the scripts that read this value.
            for (int part = view.first(at); part != JsonView.NONE; count++) {
                String key = kind == '[' ? Integer.toString(count) : view.text(part);
                int value = kind == '[' ? part : view.valueOf(part);
                if (count < MOST_KEYS_LISTED) {
                    keys.add(key);
                }
                found = key.equals(wanted) ? value : found;
                part = view.next(value);
            }
            if (found == JsonView.NONE) {
                String dotted = keys.stream()
                        .filter(key -> key.startsWith(wanted + "."))
                        .map(key -> "; a key with a dot is written " + Reference.spelt(key))
                        .findFirst()
                        .orElse("");
                return missing.apply("%s has no '%s'; %s%s"
                        .formatted(reference.name(depth), wanted, contents(kind == '[', keys, count), dotted));
            }
            at = found;
        }
        return present.apply(at);
    }

    /** The SHA-256, in hex, of a prefix and the value's text. Nothing if that is over {@link #LONGEST_DIGESTED}. */
    public static Optional<String> digest(String prefix, Json value) {
        try {
            MessageDigest digest = Sha256.newDigest();
            try (Writer out =
                    new OutputStreamWriter(new DigestOutputStream(OutputStream.nullOutputStream(), digest), UTF_8)) {
                if (!new ValueText(new JsonView(value), out.append(prefix), LONGEST_DIGESTED).write(0)) {
                    return Optional.empty();
                }
            }
            return Optional.of(Sha256.hex(digest));
        } catch (IOException impossible) {
            throw new IllegalStateException(impossible);
        }
    }

    /** The text as a JSON string. */
    public static String quoted(String text) {
        return '"' + escaped(text) + '"';
    }

    private static String escaped(String text) {
        return new String(JsonStringEncoder.getInstance().quoteAsString(text));
    }

    private static String contents(boolean array, List<String> keys, int count) {
        if (count == 0) {
            return array ? "it is an empty array" : "it is an empty object";
        }
        if (array) {
            return "it is an array with the indexes 0 to " + (count - 1);
        }
        return "its keys are " + keys.stream().sorted().collect(joining(", "))
                + (count > keys.size() ? " and " + (count - keys.size()) + " more" : "");
    }

    /** Returns whether all of it fitted. */
    private boolean write(int at) {
        if (view.kind(at) == '"') {
            view.pieces(at).takeWhile(_ -> room >= 0).forEach(this::append);
        } else {
            compact(at);
        }
        return room >= 0;
    }

    private void compact(int at) {
        switch (view.kind(at)) {
            case '{' -> {
                int[] keys = view.sortedKeys(at);
                append("{");
                for (int index = 0; index < keys.length && room >= 0; index++) {
                    append(index == 0 ? "" : ",");
                    compact(keys[index]);
                    append(":");
                    compact(view.valueOf(keys[index]));
                }
                append("}");
            }
            case '[' -> {
                append("[");
                for (int item = view.first(at); item != JsonView.NONE && room >= 0; item = view.next(item)) {
                    append(item == at + 1 ? "" : ",");
                    compact(item);
                }
                append("]");
            }
            case '"' -> {
                append("\"");
                view.pieces(at).takeWhile(_ -> room >= 0).forEach(piece -> append(escaped(piece)));
                append("\"");
            }
            case 't', 'f', 'n' -> append(view.literal(at));
            default -> append(plain(view.literal(at)));
        }
    }

    private void append(String text) {
        room -= text.length();
        try {
            out.append(room < 0 ? "" : text);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** A number in its shortest plain form. */
    public static String plain(String number) {
        String text = number;
        if (text.contains("e") || text.contains("E")) {
            if (!MODEST_EXPONENT.matcher(text).matches()) {
                return text;
            }
            text = new BigDecimal(text).toPlainString();
        }
        if (text.contains(".")) {
            int end = text.length();
            while (text.charAt(end - 1) == '0') {
                end--;
            }
            text = text.substring(0, text.charAt(end - 1) == '.' ? end - 1 : end);
        }
        return text.equals("-0") ? "0" : text;
    }
}
