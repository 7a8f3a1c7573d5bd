package dev.slotrun.e2b;

import dev.slotrun.egress.Egress;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * What {@link E2bServer} starts with. Throws {@link IllegalArgumentException} for a value that cannot work.
 *
 * @param firstKey the key of the owner {@code default}. Without it, the first start makes one.
 * @param interpreter whether to build the code interpreter's template
 * @param egress which private addresses sandboxes reach
 * @param domain what sandboxes' host names end in. Without a port it gets the server's own.
 * @param certificate a PEM chain for {@code *.domain}. Without it and its key, a local CA issues one.
 */
public record E2bSettings(
        String host,
        int port,
        Path stateDir,
        @Nullable String firstKey,
        Size size,
        int maxSandboxes,
        boolean interpreter,
        Egress egress,
        String domain,
        @Nullable Path certificate,
        @Nullable Path key) {

    /** What each sandbox may use. */
    public record Size(int memoryMb, int cpus, int diskMb) {
        public Size {
            require(memoryMb >= 64, "--e2b-memory must be 64M or more");
            require(cpus >= 1 && cpus <= 4096, "--e2b-cpus must be from 1 to 4096");
            require(diskMb >= 16 && diskMb < 1 << 24, "--e2b-disk must be from 16M to 16T");
        }
    }

    public E2bSettings {
        require(port >= 0 && port <= 65535, "--e2b-port " + port + " is not a port; use 0 to 65535");
        require(maxSandboxes >= 1, "--e2b-max-sandboxes must be 1 or more");
        require(
                domain.matches("[a-z0-9-]+(\\.[a-z0-9-]+)+(:[0-9]{1,5})?"),
                "--e2b-domain " + domain + " is not a lower-case name with a dot in it, such as sandbox.example.com");
        require((certificate == null) == (key == null), "--e2b-tls-cert and --e2b-tls-key go together; pass both");
        require(
                firstKey == null || firstKey.isEmpty() || firstKey.matches("e2b_[0-9a-f]+"),
                "E2B_API_KEY must be e2b_ and then lower-case hex digits; unset it to have one made");
    }

    String domainName() {
        return domain.replaceFirst(":.*", "");
    }

    private static void require(boolean holds, String otherwise) {
        if (!holds) {
            throw new IllegalArgumentException(otherwise);
        }
    }
}
