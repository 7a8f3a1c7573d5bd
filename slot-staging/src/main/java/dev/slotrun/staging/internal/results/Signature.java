package dev.slotrun.staging.internal.results;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.LinuxCalls;
import java.util.Optional;

/** The extended attribute in which the helper says which command wrote a result. A later write makes it void. */
public final class Signature {
    private static final String NAME = "user.slotrun.writer";

    private Signature() {}

    static Optional<String> writerOf(Descriptor file, FileStatus status) {
        byte[] value = new byte[128];
        int length = (int) LinuxCalls.LIBC.getxattr(file.path().toString(), NAME, value, value.length);
        String text = new String(value, 0, Math.max(length, 0), US_ASCII);
        String suffix = suffix(status);
        return text.endsWith(suffix)
                ? Optional.of(text.substring(0, text.length() - suffix.length()))
                : Optional.empty();
    }

    /** Tells another runner, which may never have seen this command, that the file may not be its own. */
    static void markDisputed(Descriptor file, FileStatus status) {
        byte[] value = ("disputed" + suffix(status)).getBytes(US_ASCII);
        LinuxCalls.LIBC.setxattr(file.path().toString(), NAME, value, value.length, 0);
    }

    private static String suffix(FileStatus status) {
        return ":" + status.modifiedNanos() + ":" + status.size();
    }
}
