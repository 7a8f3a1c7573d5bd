package dev.slotrun.relay.internal.load;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import dev.slotrun.relay.Problem;
import dev.slotrun.staging.StrictJson;
import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A JSON file that a person edits, read into elements that know their place in it. */
final class JsonFile {
    private static final int MOST_SLIPS = 50;

    private final String name;
    private final String text;
    private final List<Problem> problems;

    /** The text with its slips mended, each by as many characters, so that offsets hold for both. */
    private final StringBuilder mended;

    private JsonFile(String name, String text, List<Problem> problems) {
        this.name = name;
        this.text = text.startsWith("\uFEFF") ? text.substring(1) : text;
        this.mended = new StringBuilder(this.text);
        this.problems = problems;
    }

    /** Returns the file's top-level object, or nothing after adding the reason to {@code problems}. */
    static Optional<Element> read(Path folder, String name, List<Problem> problems) {
        Path file = folder.resolve(name);
        try {
            if (Files.readAttributes(file, BasicFileAttributes.class).isOther()) {
                throw new IOException("it is not a regular file");
            }
            try {
                return new JsonFile(name, Files.readString(file), problems).parse();
            } catch (CharacterCodingException error) {
                var garbled = new JsonFile(name, new String(Files.readAllBytes(file), UTF_8), problems);
                garbled.report(garbled.text.indexOf('\uFFFD'), "", "this is not UTF-8", "save the file as UTF-8");
            }
        } catch (NoSuchFileException error) {
            problems.add(new Problem(
                    name, 0, 0, "", "the file is missing", "add it; `slotrun relay init` writes a whole example"));
        } catch (IOException error) {
            problems.add(new Problem(name, 0, 0, "", "cannot read it (" + error + ")", "make it a readable file"));
        }
        return Optional.empty();
    }

    void report(int offset, String jsonPath, String message, String fix) {
        String before = text.substring(0, Math.clamp(offset, 0, text.length()));
        int line = 1 + (int) before.chars().filter(c -> c == '\n').count();
        int column = 1 + before.codePointCount(before.lastIndexOf('\n') + 1, before.length());
        var problem = new Problem(name, line, column, jsonPath, message, fix);
        if (!problems.contains(problem)) {
            problems.add(problem);
        }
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
                    Slip slip = Slip.at(mended.toString(), (int) place.getCharOffset(), error);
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
        Element root = element(parser, "$");
        if (parser.nextToken() != null) {
            report(
                    offset(parser),
                    "",
                    "more follows the end of the object",
                    "remove it, or the '}' that comes too early");
        }
        return Optional.of(root);
    }

    private Element element(JsonParser parser, String path) throws IOException {
        int start = offset(parser);
        JsonToken token = parser.currentToken();
        Map<String, Element> members = new LinkedHashMap<>();
        List<Element> items = new ArrayList<>();
        String scalar = token.isScalarValue() ? parser.getText() : "";
        while (token.isStructStart() && !parser.nextToken().isStructEnd()) {
            if (token == JsonToken.START_ARRAY) {
                items.add(element(parser, path + "[" + items.size() + "]"));
                continue;
            }
            String key = parser.currentName();
            parser.nextToken();
            Element member = element(parser, path + "." + key);
            if (members.put(key, member) != null) {
                member.report("'%s' is given twice".formatted(key), "keep one of them");
            }
        }
        int end = (int) parser.currentLocation().getCharOffset();
        return new Element(new Element.Place(this, path, start, end), token, scalar, members, items);
    }

    private static int offset(JsonParser parser) {
        return (int) parser.currentTokenLocation().getCharOffset();
    }
}
