package dev.slotrun.staging.internal.loads;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import dev.slotrun.staging.FileTree;
import dev.slotrun.staging.PlainPaths;
import java.io.ByteArrayOutputStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;

/** The parameters of agentenv's {@code data/add} for one tree. Only the folder differs between loads, so all else is kept. */
public final class LoadParameters {
    private static final HexFormat HEX = HexFormat.of().withUpperCase();

    /** The JSON text, cut wherever the folder's URI belongs. */
    private final List<byte[]> pieces = new ArrayList<>();

    public LoadParameters(FileTree tree) {
        StringBuilder text = new StringBuilder("{\"parts\":[");
        for (FileTree.File file : tree.files) {
            text.append(pieces.isEmpty() ? "" : ",").append("{\"kind\":\"file\",\"file\":{\"uri\":\"");
            pieces.add(text.toString().getBytes(UTF_8));
            text.setLength(0);
            percentEncode(file.path(), text.append('/')).append("\",\"mimeType\":");
            quote(file.contentType(), text).append(",\"name\":");
            quote(PlainPaths.name(file.path()), text).append('}');
            if (!tree.oneFile) {
                text.append(",\"metadata\":{\"urn:agentenv:data-objects/v1\":{\"path\":");
                quote(file.path(), text).append("}}");
            }
            text.append('}');
        }
        pieces.add(text.append("]}").toString().getBytes(UTF_8));
    }

    public void writeTo(ByteArrayOutputStream out, Path folder) {
        byte[] uri = percentEncode(folder.toString(), new StringBuilder("file://"))
                .toString()
                .getBytes(US_ASCII);
        out.writeBytes(pieces.getFirst());
        for (byte[] piece : pieces.subList(1, pieces.size())) {
            out.writeBytes(uri);
            out.writeBytes(piece);
        }
    }

    public static StringBuilder quote(String text, StringBuilder into) {
        JsonStringEncoder.getInstance().quoteAsString(text, into.append('"'));
        return into.append('"');
    }

    /** As Python's {@code Path.as_uri} does. Java's URI classes normalise Unicode, which would name another file. */
    private static StringBuilder percentEncode(String path, StringBuilder into) {
        for (byte unit : path.getBytes(UTF_8)) {
            if (unit > 0 && (Character.isLetterOrDigit(unit) || "/._-~".indexOf(unit) >= 0)) {
                into.append((char) unit);
            } else {
                into.append('%').append(HEX.toHexDigits(unit));
            }
        }
        return into;
    }
}
