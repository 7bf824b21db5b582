from . import problems as problems
from .models.adf import ADF as ADF
