import java.io.*;
import java.lang.reflect.*;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.PathIsNotEmptyDirectoryException;
import org.apache.hadoop.hdfs.protocol.proto.AclProtos.FsPermissionProto;
import org.apache.hadoop.hdfs.protocol.proto.ClientNamenodeProtocolProtos.*;
import org.apache.hadoop.hdfs.protocol.proto.DataTransferProtos.*;
import org.apache.hadoop.hdfs.protocol.proto.HdfsProtos.*;
import org.apache.hadoop.hdfs.protocolPB.ClientNamenodeProtocolPB;
import org.apache.hadoop.hdfs.protocolPB.PBHelperClient;
import org.apache.hadoop.ipc.ProtobufRpcEngine2;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.thirdparty.protobuf.ByteString;
import org.apache.hadoop.thirdparty.protobuf.ServiceException;
import org.apache.hadoop.util.DataChecksum;

/**
 * A stand-in for HDFS: Hadoop's own RPC server and messages, before files in memory. Each file is
 * one block, on one data node.
 */
public class Hdfs {
  private static final String HOST = "127.0.0.1";
  private static final int CHUNK = 512;
  /** Small, so that listings have several pages. */
  private static final int PAGE = 5;

  private record Node(long id, boolean isFolder, long time, ByteArrayOutputStream data) {}

  private final TreeMap<String, Node> names = new TreeMap<>();
  private final Map<Long, Node> blocks = new ConcurrentHashMap<>();
  private final ServerSocket dataNode = new ServerSocket(0, 128, InetAddress.getByName(HOST));

  private Hdfs() throws IOException {}

  public static void main(String[] arguments) throws IOException {
    Hdfs hdfs = new Hdfs();
    Class<?> protocol = ClientNamenodeProtocolPB.class;
    var calls = Proxy.newProxyInstance(protocol.getClassLoader(), new Class<?>[] {protocol},
        (proxy, method, given) -> hdfs.call(method.getName(), given[1]));
    Configuration settings = new Configuration();
    RPC.setProtocolEngine(settings, protocol, ProtobufRpcEngine2.class);
    var service = ClientNamenodeProtocol.newReflectiveBlockingService((ClientNamenodeProtocolPB) calls);
    new RPC.Builder(settings).setProtocol(protocol).setInstance(service)
        .setBindAddress(HOST).setPort(Integer.parseInt(arguments[0])).build().start();
    while (true) {
      Socket socket = hdfs.dataNode.accept();
      new Thread(() -> hdfs.transfer(socket)).start();
    }
  }

  private synchronized Object call(String name, Object request) throws Exception {
    try {
      return Hdfs.class.getDeclaredMethod(name, request.getClass()).invoke(this, request);
    } catch (InvocationTargetException failure) {
      throw new ServiceException(failure.getCause());
    }
  }

  Object getServerDefaults(GetServerDefaultsRequestProto request) {
    return GetServerDefaultsResponseProto.newBuilder().setServerDefaults(FsServerDefaultsProto
        .newBuilder().setBlockSize(128 << 20).setBytesPerChecksum(CHUNK).setWritePacketSize(64 << 10)
        .setReplication(1).setFileBufferSize(4096).setChecksumType(ChecksumTypeProto.CHECKSUM_CRC32C)).build();
  }

  Object getFileInfo(GetFileInfoRequestProto request) {
    var answer = GetFileInfoResponseProto.newBuilder();
    Node node = names.get(request.getSrc());
    return (node == null ? answer : answer.setFs(status("", node))).build();
  }

  Object getListing(GetListingRequestProto request) {
    String folder = request.getSrc().replaceAll("/$", "");
    var answer = GetListingResponseProto.newBuilder();
    if (!names.containsKey(folder)) {
      return answer.build();
    }
    var found = below(folder).keySet().stream().map(path -> path.substring(folder.length() + 1))
        .filter(name -> !name.contains("/") && name.compareTo(request.getStartAfter().toStringUtf8()) > 0)
        .map(name -> status(name, names.get(folder + "/" + name))).toList();
    int shown = Math.min(PAGE, found.size());
    return answer.setDirList(DirectoryListingProto.newBuilder()
        .addAllPartialListing(found.subList(0, shown)).setRemainingEntries(found.size() - shown)).build();
  }

  Object mkdirs(MkdirsRequestProto request) {
    for (String path = request.getSrc().replaceAll("/$", ""); !path.isEmpty(); path = parent(path)) {
      names.computeIfAbsent(path, absent -> node(true));
    }
    return MkdirsResponseProto.newBuilder().setResult(true).build();
  }

  Object create(CreateRequestProto request) throws IOException {
    boolean overwrites = (request.getCreateFlag() & CreateFlagProto.OVERWRITE_VALUE) != 0;
    if (names.containsKey(request.getSrc()) && !overwrites) {
      throw new FileAlreadyExistsException(request.getSrc());
    }
    mkdirs(MkdirsRequestProto.newBuilder().setSrc(parent(request.getSrc())).buildPartial());
    names.put(request.getSrc(), node(false));
    return CreateResponseProto.newBuilder().setFs(status("", existing(request.getSrc()))).build();
  }

  Object addBlock(AddBlockRequestProto request) throws IOException {
    return AddBlockResponseProto.newBuilder().setBlock(block(existing(request.getSrc()))).build();
  }

  Object complete(CompleteRequestProto request) throws IOException {
    existing(request.getSrc());
    return CompleteResponseProto.newBuilder().setResult(true).build();
  }

  Object renewLease(RenewLeaseRequestProto request) {
    return RenewLeaseResponseProto.getDefaultInstance();
  }

  Object getBlockLocations(GetBlockLocationsRequestProto request) throws IOException {
    Node node = existing(request.getSrc());
    var found = LocatedBlocksProto.newBuilder().setFileLength(node.data.size())
        .setUnderConstruction(false).setIsLastBlockComplete(true);
    return GetBlockLocationsResponseProto.newBuilder()
        .setLocations(node.data.size() == 0 ? found : found.addBlocks(block(node))).build();
  }

  Object rename2(Rename2RequestProto request) throws IOException {
    String from = request.getSrc(), to = request.getDst();
    existing(from);
    existing(parent(to));
    if (names.containsKey(to) && !request.getOverwriteDest()) {
      throw new FileAlreadyExistsException(to);
    }
    for (String path : List.copyOf(below(from).keySet())) {
      names.put(to + path.substring(from.length()), names.remove(path));
    }
    names.put(to, names.remove(from));
    return Rename2ResponseProto.getDefaultInstance();
  }

  Object delete(DeleteRequestProto request) throws IOException {
    if (!request.getRecursive() && !below(request.getSrc()).isEmpty()) {
      throw new PathIsNotEmptyDirectoryException(request.getSrc());
    }
    below(request.getSrc()).clear();
    return DeleteResponseProto.newBuilder().setResult(names.remove(request.getSrc()) != null).build();
  }

  private SortedMap<String, Node> below(String folder) {
    return names.subMap(folder + "/", folder + (char) ('/' + 1));
  }

  private static String parent(String path) {
    return path.substring(0, path.lastIndexOf('/'));
  }

  private Node existing(String path) throws FileNotFoundException {
    return Optional.ofNullable(names.get(path))
        .orElseThrow(() -> new FileNotFoundException("File does not exist: " + path));
  }

  private Node node(boolean isFolder) {
    Node node = new Node(blocks.size() + 1, isFolder, System.currentTimeMillis(), new ByteArrayOutputStream());
    blocks.put(node.id, node);
    return node;
  }

  private static HdfsFileStatusProto status(String name, Node node) {
    return HdfsFileStatusProto.newBuilder().setPath(ByteString.copyFromUtf8(name))
        .setFileType(node.isFolder ? HdfsFileStatusProto.FileType.IS_DIR : HdfsFileStatusProto.FileType.IS_FILE)
        .setLength(node.data.size()).setPermission(FsPermissionProto.newBuilder().setPerm(0755))
        .setOwner("test").setGroup("test").setModificationTime(node.time).setAccessTime(node.time)
        .setBlocksize(128 << 20).setBlockReplication(1).setFileId(node.id).build();
  }

  private LocatedBlockProto block(Node node) {
    var address = DatanodeIDProto.newBuilder().setIpAddr(HOST).setHostName(HOST).setDatanodeUuid("1")
        .setXferPort(dataNode.getLocalPort()).setInfoPort(0).setIpcPort(0);
    return LocatedBlockProto.newBuilder().setOffset(0).setCorrupt(false)
        .setB(ExtendedBlockProto.newBuilder().setPoolId("1").setBlockId(node.id).setGenerationStamp(1)
            .setNumBytes(node.data.size()))
        .addLocs(DatanodeInfoProto.newBuilder().setId(address)).addStorageIDs("1")
        .addStorageTypes(StorageTypeProto.DISK).setBlockToken(PBHelperClient.convert(new Token<>())).build();
  }

  /** The data node's side of one connection. */
  private void transfer(Socket socket) {
    try (socket) {
      socket.setTcpNoDelay(true);
      var in = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
      var out = new DataOutputStream(new BufferedOutputStream(socket.getOutputStream()));
      while (in.readShort() == 28) {
        if (in.readByte() == 80) {
          receive(OpWriteBlockProto.parseDelimitedFrom(in), in, out);
        } else {
          send(OpReadBlockProto.parseDelimitedFrom(in), out);
          ClientReadStatusProto.parseDelimitedFrom(in);
        }
      }
    } catch (IOException hungUp) {
      // A client ends a connection by closing it.
    }
  }

  private void receive(OpWriteBlockProto request, DataInputStream in, DataOutputStream out) throws IOException {
    Node node = blocks.get(request.getHeader().getBaseHeader().getBlock().getBlockId());
    BlockOpResponseProto.newBuilder().setStatus(Status.SUCCESS).build().writeDelimitedTo(out);
    out.flush();
    PacketHeaderProto packet;
    do {
      int length = in.readInt() - Integer.BYTES;
      packet = PacketHeaderProto.parseFrom(in.readNBytes(in.readShort()));
      in.skipNBytes(length - packet.getDataLen());
      node.data.write(in.readNBytes(packet.getDataLen()));
      PipelineAckProto.newBuilder().setSeqno(packet.getSeqno()).addReply(Status.SUCCESS).build().writeDelimitedTo(out);
      out.flush();
    } while (!packet.getLastPacketInBlock());
  }

  private void send(OpReadBlockProto request, DataOutputStream out) throws IOException {
    byte[] all = blocks.get(request.getHeader().getBaseHeader().getBlock().getBlockId()).data.toByteArray();
    int start = (int) request.getOffset() / CHUNK * CHUNK, end = (int) (request.getOffset() + request.getLen());
    var checksum = ChecksumProto.newBuilder().setType(ChecksumTypeProto.CHECKSUM_CRC32C).setBytesPerChecksum(CHUNK);
    BlockOpResponseProto.newBuilder().setStatus(Status.SUCCESS)
        .setReadOpChecksumInfo(ReadOpChecksumInfoProto.newBuilder().setChecksum(checksum).setChunkOffset(start))
        .build().writeDelimitedTo(out);
    for (byte[] data : List.of(Arrays.copyOfRange(all, start, end), new byte[0])) {
      byte[] sums = new byte[(data.length + CHUNK - 1) / CHUNK * Integer.BYTES];
      DataChecksum.newDataChecksum(DataChecksum.Type.CRC32C, CHUNK).calculateChunkedSums(data, 0, data.length, sums, 0);
      byte[] header = PacketHeaderProto.newBuilder().setOffsetInBlock(data.length == 0 ? end : start).setSeqno(0)
          .setLastPacketInBlock(data.length == 0).setDataLen(data.length).build().toByteArray();
      out.writeInt(Integer.BYTES + sums.length + data.length);
      out.writeShort(header.length);
      for (byte[] part : List.of(header, sums, data)) {
        out.write(part);
      }
    }
    out.flush();
  }
}
