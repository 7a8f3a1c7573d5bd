package dev.slotrun.http.internal.flow;

import dev.slotrun.http.HttpError;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.util.Locale;
import java.util.zip.GZIPInputStream;
import java.util.zip.ZipException;
import org.eclipse.jetty.io.EofException;

/** A packed body, whose damage is the client's fault. */
public final class Gunzip extends GZIPInputStream {
    private Gunzip(Body body) throws IOException {
        super(body, 1 << 16);
    }

    public static InputStream of(Body body, String encoding) throws IOException {
        try {
            return switch (encoding.toLowerCase(Locale.ROOT)) {
                case "identity" -> body;
                case "gzip" -> new Gunzip(body);
                default -> throw new HttpError(415, "Content-Encoding " + encoding + " is not supported; use gzip");
            };
        } catch (ZipException | EOFException error) {
            throw damaged(error);
        }
    }

    @Override
    public int read(byte[] buffer, int offset, int length) throws IOException {
        try {
            return super.read(buffer, offset, length);
        } catch (ZipException | EOFException error) {
            throw damaged(error);
        }
    }

    private static HttpError damaged(IOException error) throws EofException {
        if (error instanceof EofException clientGone) {
            throw clientGone;
        }
        String why = error instanceof EOFException ? "it is cut short; send all of it" : error.getMessage();
        return new HttpError(400, "the body is not whole gzip data: " + why);
    }
}
