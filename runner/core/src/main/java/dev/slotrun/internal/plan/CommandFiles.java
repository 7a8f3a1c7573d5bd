package dev.slotrun.internal.plan;

import static dev.slotrun.base.FileStatus.ENTER;
import static dev.slotrun.base.FileStatus.READ;
import static dev.slotrun.base.TrustedPaths.Reason.HELD;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.internal.command.CommandSpec;
import dev.slotrun.internal.packages.UserFiles;
import dev.slotrun.internal.site.PathResolver;
import dev.slotrun.internal.site.Site;
import dev.slotrun.spi.Grant;
import dev.slotrun.spi.Grant.Access;
import dev.slotrun.spi.LauncherInfo;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads for a planned command, with its rights and not the service's. Another command may be rearranging the folders,
 * so every check is made on an open descriptor.
 */
final class CommandFiles implements UserFiles {
    private static final int MAX_ENTRIES = 100_000;

    private final LauncherInfo host;
    private final PathResolver resolver;
    private final List<Grant> grants;
    private final boolean guarded;
    private final int uid;

    private interface Use<T> {
        T apply(Path opened, FileStatus status) throws IOException;
    }

    CommandFiles(Site site, Plan plan) {
        CommandSpec command = plan.command();
        host = site.host();
        resolver = plan.resolver().withoutLinks();
        grants = new ArrayList<>(plan.grants());
        guarded = command.guarded();
        uid = plan.slot().uid();
        if (command.requirements() != null) {
            add(command.requirements().resolveSibling("."), Access.READ, site.docs() == null);
            command.blockedPaths().forEach(path -> add(path, Access.HIDE, false));
            site.privatePaths().forEach(path -> add(path, Access.HIDE, false));
        }
    }

    @Override
    public FileStatus status(Path path) throws IOException {
        return reach(path, (_, status) -> status);
    }

    @Override
    @TrustedPaths(HELD)
    public InputStream open(Path file) throws IOException {
        return reach(file, (opened, status) -> {
            if (!status.isFile()) {
                throw new IOException("%s: it is %s, not a file".formatted(file, status.kind()));
            }
            return Files.newInputStream(opened);
        });
    }

    @Override
    @TrustedPaths(HELD)
    public List<String> list(Path folder) throws IOException {
        return reach(folder, (opened, status) -> {
            if (!status.isFolder()) {
                throw new IOException("%s: it is %s, not a folder".formatted(folder, status.kind()));
            }
            try (Stream<Path> entries = Files.list(opened)) {
                return entries.limit(MAX_ENTRIES)
                        .map(entry -> entry.getFileName().toString())
                        .sorted()
                        .toList();
            }
        });
    }

    private void add(Path path, Access access, boolean asOwner) {
        resolver.resolve(path).ifPresent(real -> grants.add(new Grant(real.path(), access, asOwner)));
    }

    private <T> T reach(Path named, Use<T> use) throws IOException {
        Path path = resolver.resolve(named)
                .orElseThrow(() -> new IOException(named + ": it leads through a link that a command may have made"))
                .path();
        Grant grant = guarded ? grantAbove(path) : new Grant(path, Access.READ, false);
        if (grant == null || grant.access() == Access.HIDE || grant.access() == Access.LIST) {
            throw new IOException(named + ": the command may not read it; grant it, or move it beside the script");
        }
        try {
            if (!Descriptor.serves(path)) {
                return use.apply(path, FileStatus.of(path, NOFOLLOW_LINKS));
            }
            try (Descriptor top = Descriptor.open(grant.path())) {
                FileStatus status = top.status();
                return descend(top, status, grant.path(), path, grant.asOwner() ? status.uid() : uid, use);
            }
        } catch (NoSuchFileException missing) {
            throw new NoSuchFileException(named.toString());
        }
    }

    private <T> T descend(Descriptor current, FileStatus status, Path at, Path goal, int owner, Use<T> use)
            throws IOException {
        boolean arrived = at.equals(goal);
        boolean owns = status.uid() == uid || status.uid() == owner;
        // Without slots, the kernel has the same answer for the service as for the command.
        if (host.slots() && !status.allows(arrived ? READ : ENTER, owns, host.group())) {
            throw new IOException(at + ": its mode closes it to the command");
        }
        if (arrived) {
            return use.apply(current.path(), status);
        }
        String name = goal.getName(at.getNameCount()).toString();
        try (Descriptor next = current.child(name)) {
            return descend(next, next.status(), at.resolve(name), goal, owner, use);
        }
    }

    /** The deepest one decides, and of two at one path the later. */
    private @Nullable Grant grantAbove(Path path) {
        Grant deepest = null;
        for (Grant grant : grants) {
            if (path.startsWith(grant.path())
                    && (deepest == null || grant.path().startsWith(deepest.path()))) {
                deepest = grant;
            }
        }
        if (deepest != null) {
            return deepest;
        }
        for (Path system : host.systemPaths()) {
            if (path.startsWith(system)) {
                return new Grant(system, Access.READ, false);
            }
        }
        return null;
    }
}
