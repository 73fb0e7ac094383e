"""Ordinary work, all of it allowed. It prints the same with and without a supervisor."""
import os, shutil, socket, stat, subprocess, tempfile


def mode(name):
    return oct(stat.S_IMODE(os.stat(name).st_mode))


def talk(family, address):
    with socket.socket(family) as server, socket.socket(family) as client:
        server.bind(address)
        server.listen()
        client.connect(server.getsockname())
        client.sendall(b"hello")
        return server.accept()[0].recv(5).decode()


top = tempfile.mkdtemp(dir=".")
os.chdir(top)
for mask in 0o022, 0o077, 0o002:
    os.umask(mask)
    os.mkdir(f"d{mask}")
    with open(f"d{mask}/f", "w") as file:
        file.write("text")
    print(mode(f"d{mask}"), mode(f"d{mask}/f"), talk(socket.AF_UNIX, f"d{mask}/s"), mode(f"d{mask}/s"))
os.rename("d2/f", "moved")
os.symlink("moved", "link")
os.chmod("link", 0o640)
print(mode("moved"), subprocess.check_output(["cat", "link"], text=True))
print(talk(socket.AF_UNIX, os.path.abspath("s")), talk(socket.AF_INET, ("127.0.0.1", 0)))
os.chdir("..")
shutil.rmtree(top)
