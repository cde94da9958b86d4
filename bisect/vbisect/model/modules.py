"""Some modules come from a package of another name."""

from packaging.utils import canonicalize_name

# The package of each module, by the module's name.
PACKAGES = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cattr": "cattrs",
    "Crypto": "pycryptodome",
    "barcode": "python-barcode",
    "benedict": "python-benedict",
    "box": "python-box",
    "Bio": "biopython",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "dns": "dnspython",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "engineio": "python-engineio",
    "environ": "django-environ",
    "factory": "factory-boy",
    "frontmatter": "python-frontmatter",
    "fitz": "pymupdf",
    "fpdf": "fpdf2",
    "git": "gitpython",
    "github": "pygithub",
    "gitlab": "python-gitlab",
    "graphql": "graphql-core",
    "google": "protobuf",
    "grpc": "grpcio",
    "jose": "python-jose",
    "jwt": "pyjwt",
    "magic": "python-magic",
    "markdown_it": "markdown-it-py",
    "multipart": "python-multipart",
    "nacl": "pynacl",
    "OpenSSL": "pyopenssl",
    "pdfminer": "pdfminer-six",
    "PIL": "pillow",
    "pymdownx": "pymdown-extensions",
    "pythonjsonlogger": "python-json-logger",
    "pptx": "python-pptx",
    "rest_framework": "djangorestframework",
    "ruamel": "ruamel-yaml",
    "serial": "pyserial",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "slugify": "python-slugify",
    "socketio": "python-socketio",
    "stdnum": "python-stdnum",
    "yaml": "pyyaml",
    "websocket": "websocket-client",
    "xdist": "pytest-xdist",
    "zmq": "pyzmq",
}
# These come with a package whose main module is another.
_SIDE_MODULES = {
    "pkg_resources": "setuptools",
    "_distutils_hack": "setuptools",
    "mpl_toolkits": "matplotlib",
    "pylab": "matplotlib",
}


def package_of(module: str) -> str:
    """Return the name of the package that probably provides a module, such as `pyyaml` for `yaml.parser`."""
    top = module.partition(".")[0]
    return PACKAGES.get(top) or _SIDE_MODULES.get(top) or canonicalize_name(top.strip("_"))


def module_of(package: str) -> str:
    """Return the name of the module that a package probably provides, such as `yaml` for `pyyaml`."""
    for module, provider in PACKAGES.items():
        if provider == package:
            return module
    return package.replace("-", "_")
