package dev.slotrun.upkeep.internal;

import static dev.slotrun.base.TrustedPaths.Reason.HELD;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.LinuxCalls;
import dev.slotrun.base.Posix;
import dev.slotrun.base.TrustedPaths;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Consumer;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;

/** Writes the entries of one of a backup's folders. It follows no link, so no entry can lead out of it. */
@TrustedPaths(HELD)
public final class Unpacker implements Closeable {
    private static final int SETGID = 02000;

    private final Path top;
    private final Owners owners;
    private final Consumer<String> leftOut;
    private final List<String> names = new ArrayList<>();
    /** The top, and then one for each of the names. */
    private final List<Descriptor> folders = new ArrayList<>();

    /** The service's uid and gid where the backup was made, and here. Only root keeps those of other files. */
    public record Owners(int formerUid, int formerGid, int uid, int gid, boolean asRoot) {}

    /** {@code top} has no link in it. */
    public Unpacker(Path top, Owners owners, Consumer<String> leftOut) throws IOException {
        this.top = top;
        this.owners = owners;
        this.leftOut = leftOut;
        folders.add(Descriptor.openFolder(top));
    }

    public void write(TarArchiveEntry entry, InputStream content) throws IOException {
        List<String> path = pathOf(entry.getName());
        if (path.isEmpty()) {
            settle(folders.getFirst(), entry);
            return;
        }
        Descriptor folder = enter(path.subList(0, path.size() - 1));
        String name = path.getLast();
        if (entry.isSymbolicLink()) {
            link(folder.path().resolve(name), entry, String.join("/", path));
        } else if (entry.isLink()) {
            List<String> original = pathOf(entry.getLinkName());
            // Name by name, as the whole path may be longer than the kernel takes.
            try (var other = new Unpacker(top, owners, leftOut)) {
                Descriptor holder = other.enter(original.subList(0, original.size() - 1));
                Files.createLink(folder.path().resolve(name), holder.path().resolve(original.getLast()));
            }
        } else if (entry.isDirectory()) {
            settle(enter(path), entry);
        } else {
            writeFile(folder, name, entry, content);
        }
    }

    private void writeFile(Descriptor folder, String name, TarArchiveEntry entry, InputStream content)
            throws IOException {
        String offset = entry.getExtraPaxHeader(Packer.OFFSET);
        String length = entry.getExtraPaxHeader(Packer.LENGTH);
        if (offset != null) {
            try (Descriptor begun = folder.child(name)) {
                begun.setMode(0600);
            }
        }
        try (FileChannel file = offset == null
                ? folder.create(name, 0600)
                : FileChannel.open(folder.path().resolve(name), WRITE, NOFOLLOW_LINKS)) {
            if (length != null) {
                file.write(ByteBuffer.allocate(1), Long.parseLong(length) - 1);
            }
            content.transferTo(Channels.newOutputStream(file.position(offset == null ? 0 : Long.parseLong(offset))));
        }
        try (Descriptor written = folder.child(name)) {
            Files.setLastModifiedTime(written.path(), entry.getLastModifiedTime());
            settle(written, entry);
        }
    }

    /** A link is trusted by its owner, so one that a slot made must not become the service's. */
    private void link(Path place, TarArchiveEntry entry, String path) throws IOException {
        if (!owners.asRoot() && entry.getLongUserId() != owners.formerUid() && entry.getLongUserId() != 0) {
            leftOut.accept("%s/%s: it is a link that a step made; restore as root".formatted(top, path));
            return;
        }
        Files.createSymbolicLink(place, Path.of(entry.getLinkName()));
        own(place, entry, NOFOLLOW_LINKS);
    }

    private void settle(Descriptor made, TarArchiveEntry entry) throws IOException {
        own(made.path(), entry);
        int mode = entry.isDirectory() ? (entry.getMode() & (SETGID | 01777)) | 0700 : entry.getMode() & 0777;
        String acl = entry.getExtraPaxHeader(Packer.ACL);
        if (acl != null && !setAcl(made, HexFormat.of().parseHex(acl))) {
            leftOut.accept("the ACL of %.500s: this disk does not take it, so only the owner has access"
                    .formatted(made.name()));
            mode &= ~077;
        }
        made.setMode(mode);
    }

    private static boolean setAcl(Descriptor file, byte[] acl) {
        return LinuxCalls.LIBC.setxattr(file.path().toString(), Packer.ACL_ATTRIBUTE, acl, acl.length, 0) == 0;
    }

    private void own(Path path, TarArchiveEntry entry, LinkOption... options) throws IOException {
        if (owners.asRoot()) {
            int uid = (int) entry.getLongUserId();
            int gid = (int) entry.getLongGroupId();
            Files.setAttribute(path, "unix:gid", gid == owners.formerGid() ? owners.gid() : gid, options);
            Files.setAttribute(path, "unix:uid", uid == owners.formerUid() ? owners.uid() : uid, options);
        }
    }

    private Descriptor enter(List<String> path) throws IOException {
        while (names.size() > path.size() || !names.equals(path.subList(0, names.size()))) {
            names.removeLast();
            folders.removeLast().close();
        }
        for (String name : path.subList(names.size(), path.size())) {
            folders.add(folders.getLast().makeFolder(name, 0700));
            names.add(name);
        }
        return folders.getLast();
    }

    /** Without its first name, which is that of this folder. */
    public static List<String> pathOf(String entry) throws IOException {
        List<String> path = List.of(entry.split("/"));
        if (path.isEmpty()
                || path.stream()
                        .anyMatch(name ->
                                name.isEmpty() || name.equals(".") || name.equals("..") || name.indexOf(0) >= 0)) {
            throw new IOException("it has an entry that leads elsewhere");
        }
        return path.subList(1, path.size());
    }

    /** One sync of the file system costs far less than one for each file. */
    public void sync() throws IOException {
        try (Descriptor opened = folders.getFirst().forLocking()) {
            Posix.check(LinuxCalls.LIBC.syncfs(opened.number()), top);
        }
    }

    @Override
    public void close() {
        folders.forEach(Descriptor::close);
    }
}
