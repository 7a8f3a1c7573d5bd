package dev.slotrun.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.eclipse.jetty.util.Fields;
import org.eclipse.jetty.util.UrlEncoded;

/** The parameters of a URL. Whatever is malformed is a 400. */
public final class Query {
    private final Fields values = new Fields(true);

    public Query(String text) {
        try {
            UrlEncoded.decodeUtf8To(text, 0, text.length(), values);
        } catch (IllegalArgumentException _) {
            throw malformed(text);
        }
    }

    public Set<String> names() {
        return values.getNames();
    }

    /** The first value, or empty if there is none. */
    public String text(String name) {
        return Objects.toString(values.getValue(name), "");
    }

    /** Both forms of a list: the name repeated, and values joined by commas. */
    public List<String> list(String name) {
        return values.getValuesOrEmpty(name).stream()
                .flatMap(value -> Arrays.stream(value.split(",", -1)))
                .filter(value -> !value.isEmpty())
                .toList();
    }

    public long number(String name, long ifEmpty, long least, long most) {
        return number(name, text(name), ifEmpty, least, most);
    }

    /** For a header too. */
    public static long number(String name, String text, long ifEmpty, long least, long most) {
        return text.isEmpty() ? ifEmpty : number(name, text, least, most);
    }

    public static long number(String name, String text, long least, long most) {
        if (!text.matches("[0-9]{1,18}") || Long.parseLong(text) < least || Long.parseLong(text) > most) {
            throw new HttpError(400, "%s must be a whole number from %d to %d".formatted(name, least, most));
        }
        return Long.parseLong(text);
    }

    public void allowOnly(String... known) {
        for (String name : names()) {
            if (!List.of(known).contains(name)) {
                throw new HttpError(400, "the parameter " + name + " is not supported by Slotrun; leave it out");
            }
        }
    }

    /** Undoes percent-encoding alone: a plus stays a plus. */
    public static String unescape(String text) {
        try {
            return URLDecoder.decode(text.replace("+", "%2B"), UTF_8);
        } catch (IllegalArgumentException _) {
            throw malformed(text);
        }
    }

    private static HttpError malformed(String text) {
        return new HttpError(400, "'" + text + "' is not percent-encoded properly");
    }
}
