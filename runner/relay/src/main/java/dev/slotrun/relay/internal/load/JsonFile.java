package dev.slotrun.relay.internal.load;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.StrictJson;
import dev.slotrun.base.Text;
import dev.slotrun.relay.Problem;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.file.NoSuchFileException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/** A JSON file that a person edits, read into elements that know their place in it. */
final class JsonFile {
    private static final int MOST_SLIPS = 50;
    private static final int LONGEST_REMARK = 2000;
    private static final int MOST_BYTES = 4 << 20;
    private static final int MOST_VALUES = 100_000;

    private final String name;
    private final String text;
    private final Reading reading;
    private int values;

    /** The text with its slips mended, each by as many characters, so that offsets hold for both. */
    private final StringBuilder mended;

    private JsonFile(String name, String text, Reading reading) {
        this.name = name;
        this.text = Text.withoutBom(text);
        this.mended = new StringBuilder(this.text);
        this.reading = reading;
    }

    /** Returns the file's top-level object, or nothing after adding the reason to the reading's problems. */
    static Optional<Element> read(Reading reading, String name) {
        try {
            byte[] bytes = reading.read(name, reading.isStrict() ? MOST_BYTES : Integer.MAX_VALUE);
            try {
                return new JsonFile(
                                name,
                                UTF_8.newDecoder()
                                        .decode(ByteBuffer.wrap(bytes))
                                        .toString(),
                                reading)
                        .parse();
            } catch (CharacterCodingException error) {
                var garbled = new JsonFile(name, new String(bytes, UTF_8), reading);
                garbled.report(garbled.text.indexOf('\uFFFD'), "", "this is not UTF-8", "save the file as UTF-8");
            }
        } catch (NoSuchFileException error) {
            reading.problems.add(() -> new Problem(
                    name, 0, 0, "", "the file is missing", "add it; `slotrun relay init` writes a whole example"));
        } catch (IOException error) {
            String reason = "cannot read it (%s)".formatted(IoErrors.describe(error));
            reading.problems.add(
                    () -> new Problem(name, 0, 0, "", reason, "make it a plain, readable file within the limits"));
        }
        return Optional.empty();
    }

    void report(int offset, Supplier<String> jsonPath, String message, String fix) {
        reading.problems.add(() -> problem(offset, jsonPath.get(), message, fix));
    }

    void warn(int offset, Supplier<String> jsonPath, String message, String fix) {
        reading.warnings.add(() -> problem(offset, jsonPath.get(), message, fix));
    }

    private void report(int offset, String jsonPath, String message, String fix) {
        report(offset, () -> jsonPath, message, fix);
    }

    private Problem problem(int offset, String jsonPath, String message, String fix) {
        String before = text.substring(0, Math.clamp(offset, 0, text.length()));
        int line = 1 + (int) before.chars().filter(c -> c == '\n').count();
        int column = 1 + before.codePointCount(before.lastIndexOf('\n') + 1, before.length());
        return new Problem(name, line, column, cut(jsonPath), cut(message), cut(fix));
    }

    private static String cut(String text) {
        return text.length() > LONGEST_REMARK ? text.substring(0, LONGEST_REMARK) + "..." : text;
    }

    String slice(int start, int end) {
        return mended.substring(start, end);
    }

    /** Goes on after each slip that it knows, so that one reading reports them all, and what else is wrong. */
    private Optional<Element> parse() throws IOException {
        for (int slips = 0; slips < MOST_SLIPS; slips++) {
            try (JsonParser parser =
                    StrictJson.FACTORY.createParser(mended.toString().toCharArray())) {
                try {
                    return root(parser);
                } catch (JsonProcessingException error) {
                    var place = error.getLocation() == null ? parser.currentLocation() : error.getLocation();
                    JsonToken last = parser.currentToken();
                    boolean afterValue = last != null && (last.isScalarValue() || last.isStructEnd());
                    Slip slip = Slip.at(mended.toString(), (int) place.getCharOffset(), afterValue, error);
                    report(slip.offset(), "", slip.message(), slip.fix());
                    if (slip.replacement().isEmpty()) {
                        break;
                    }
                    mended.replace(
                            slip.offset(), slip.offset() + slip.replacement().length(), slip.replacement());
                }
            }
        }
        return Optional.empty();
    }

    private Optional<Element> root(JsonParser parser) throws IOException {
        if (parser.nextToken() != JsonToken.START_OBJECT) {
            report(0, "$", text.isBlank() ? "the file is empty" : "this is not an object", "write one object: {...}");
            return Optional.empty();
        }
        values = 0;
        Element root = element(parser, () -> "$");
        if (parser.nextToken() != null) {
            report(
                    offset(parser),
                    "",
                    "more follows the end of the object",
                    "remove it, or the '}' that comes too early");
        }
        return Optional.of(root);
    }

    private Element element(JsonParser parser, Supplier<String> path) throws IOException {
        if (++values > MOST_VALUES && reading.isStrict()) {
            throw new IOException("it holds over %d values, the limit".formatted(MOST_VALUES));
        }
        int start = offset(parser);
        JsonToken token = parser.currentToken();
        Map<String, Element> members = new LinkedHashMap<>();
        List<Element> items = new ArrayList<>();
        String scalar = token.isScalarValue() ? parser.getText() : "";
        while (token.isStructStart() && !parser.nextToken().isStructEnd()) {
            if (token == JsonToken.START_ARRAY) {
                int index = items.size();
                items.add(element(parser, () -> path.get() + "[" + index + "]"));
                continue;
            }
            String key = parser.currentName();
            parser.nextToken();
            Element member = element(parser, () -> path.get() + "." + key);
            if (members.put(key, member) != null) {
                member.report("'%s' is given twice".formatted(key), "keep one of them");
            }
        }
        int end = (int) parser.currentLocation().getCharOffset();
        return new Element(new Element.Place(this, path, start, end), token, scalar, members, items, new HashSet<>());
    }

    private static int offset(JsonParser parser) {
        return (int) parser.currentTokenLocation().getCharOffset();
    }
}
